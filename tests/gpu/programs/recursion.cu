// Recursion that fits CUDA's default stack, and no smaller one.
__device__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

__global__ void recurse(int* value) { *value = fibonacci(*value); }

void launch_recursion(int* value) { recurse<<<1, 1>>>(value); }
