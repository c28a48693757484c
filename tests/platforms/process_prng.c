// The one function of bcryptprimitives.dll that Rust's runtime imports, for Wine 8, which lacks that DLL.
#include <stddef.h>

unsigned char __stdcall SystemFunction036(void* data, unsigned long size);

__declspec(dllexport) int __stdcall ProcessPrng(void* data, size_t size) { return SystemFunction036(data, size); }
