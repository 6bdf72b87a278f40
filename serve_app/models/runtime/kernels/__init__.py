"""Operations in two forms: plain torch, and Triton kernels for a GPU."""
