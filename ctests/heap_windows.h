// Part of heap.h. Windows binds each import to one DLL, so the stand-ins go into the import tables of
// the library and of the test. These declarations spare the tests the macros of <windows.h>.

#define SYSTEM_CALL __attribute__((stdcall))
__declspec(dllimport) void* SYSTEM_CALL GetModuleHandleA(const char* name);
__declspec(dllimport) int SYSTEM_CALL VirtualProtect(void* data, size_t size, unsigned long access, unsigned long* old);

static void*(SYSTEM_CALL* real_heap_alloc)(void* heap, unsigned long flags, size_t size);
static void*(SYSTEM_CALL* real_heap_realloc)(void* heap, unsigned long flags, void* data, size_t size);
static int(SYSTEM_CALL* real_heap_free)(void* heap, unsigned long flags, void* data);
static void*(SYSTEM_CALL* real_local_alloc)(unsigned flags, size_t size);
static void* (*real_aligned_malloc)(size_t size, size_t alignment);

static void* SYSTEM_CALL heap_alloc(void* heap, unsigned long flags, size_t size) {
  return is_refused(size) ? NULL : new_block(real_heap_alloc(heap, flags, size), size);
}

static void* SYSTEM_CALL heap_realloc(void* heap, unsigned long flags, void* data, size_t size) {
  return is_refused(size) ? NULL : real_heap_realloc(heap, flags, data, size);
}

static int SYSTEM_CALL heap_free(void* heap, unsigned long flags, void* data) {
  num_heap_blocks -= data != NULL;
  return real_heap_free(heap, flags, data);
}

// A thread's own state, which the system frees.
static void* SYSTEM_CALL local_alloc(unsigned flags, size_t size) {
  return is_refused(size) ? NULL : real_local_alloc(flags, size);
}

// The host's allocator. Its blocks are not counted.
static void* aligned_malloc(size_t size, size_t alignment) {
  void* data = is_refused(size) ? NULL : real_aligned_malloc(size, alignment);
  return data && heap_is_zeroed ? memset(data, 0, size) : data;
}

// Follows the PE format: the headers, the list of imported DLLs, and for each its names and addresses.
static void replace_import(const char* module, const char* name, void (*replacement)(void), void* real_out) {
  char* image = GetModuleHandleA(module);
  char* headers = image + *(uint32_t*)(image + 0x3C);
  uint32_t imports = *(uint32_t*)(headers + BY_WIDTH(0x90, 0x80));
  for (uint32_t* dll = (uint32_t*)(image + imports); dll[0]; dll += 5) {
    void (**address)(void) = (void*)(image + dll[4]);
    for (intptr_t* entry = (intptr_t*)(image + dll[0]); *entry; entry++, address++) {
      if (*entry < 0 || strcmp(image + *entry + 2, name)) continue;
      enum { EXECUTE_READ_WRITE = 0x40 };
      unsigned long old_access;
      VirtualProtect(address, sizeof *address, EXECUTE_READ_WRITE, &old_access);
      memcpy(real_out, address, sizeof *address);
      *address = replacement;
    }
  }
}

__attribute__((constructor)) static void replace_heap(void) {
  replace_import("tensorcore.dll", "HeapAlloc", (void (*)(void))heap_alloc, &real_heap_alloc);
  replace_import("tensorcore.dll", "HeapReAlloc", (void (*)(void))heap_realloc, &real_heap_realloc);
  replace_import("tensorcore.dll", "HeapFree", (void (*)(void))heap_free, &real_heap_free);
  replace_import("tensorcore.dll", "LocalAlloc", (void (*)(void))local_alloc, &real_local_alloc);
  replace_import(NULL, "_aligned_malloc", (void (*)(void))aligned_malloc, &real_aligned_malloc);
}
