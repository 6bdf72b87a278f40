/* What this CPU can run. It is a library of its own, as the others need their instructions. */
#include <string.h>

__attribute__((visibility("default"))) int supports(const char *name) {
#if defined(__x86_64__)
  int has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
  int has_avx512 =
      has_avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw");
  if (!strcmp(name, "avx512-vnni")) return has_avx512 && __builtin_cpu_supports("avx512vnni");
  if (!strcmp(name, "avx512")) return has_avx512;
  return has_avx2 && !strcmp(name, "avx2");
#else
  return !strcmp(name, "neon");
#endif
}
