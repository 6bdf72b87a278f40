/* Runs one step of Piper's kernels, with a file for each argument of run_step. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "program.h"

int main(int argc, char **argv) {
  void *at[7];
  if (argc != 8) return 2;
  for (int i = 0; i < 7; i++) {
    int file = open(argv[i + 1], O_RDWR);
    at[i] = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (at[i] == MAP_FAILED) return 1;
  }
  run_step(at[0], at[1], at[2], at[3], at[4], at[5], at[6]);
  return 0;
}
