"""What makes a CPU fast: packed weights through oneDNN, and kernels that Numba compiles."""
