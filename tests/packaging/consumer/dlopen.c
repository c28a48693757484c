// Loads the library that argv[1] names, uses it from several threads, and closes it before they end.
#include <dirent.h>
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

#include "check.h"

enum { NUM_THREADS = 4, SIZE = 1 << 20 };

static void* library;
static pthread_barrier_t barrier;

#define LOADED(function) ((__typeof__(function)*)dlsym(library, #function))

static int count_threads(void) {
  DIR* tasks = opendir("/proc/self/task");
  int count = 0;
  for (struct dirent* entry; (entry = readdir(tasks));) count += entry->d_name[0] != '.';
  closedir(tasks);
  return count;
}

static void fill(tc_threadpool_t pool) {
  tc_tensor_t tensor;
  tc_tensor_info info = {.struct_size = sizeof info};
  EXPECT(LOADED(tc_create_tensor)(tc_datatype_fp32, 1, (int64_t[]){SIZE}, NULL, &tensor) == tc_status_success);
  EXPECT(LOADED(tc_fill)(tensor, LOADED(tc_scalar_int)(3), 0, pool) == tc_status_success);
  EXPECT(LOADED(tc_get_tensor_info)(tensor, &info) == tc_status_success && ((float*)info.data)[SIZE - 1] == 3);
  EXPECT(LOADED(tc_delete_tensor)(tensor) == tc_status_success);
  EXPECT(LOADED(tc_delete_tensor)(tensor) == tc_status_invalid_parameter);
  EXPECT(strstr(LOADED(tc_get_last_error)(), "deleted"));
}

static void* work(void* pool) {
  fill(pool);
  pthread_barrier_wait(&barrier);
  pthread_barrier_wait(&barrier);  // by now the library is closed
  return NULL;
}

int main(int argc, char** argv) {
  EXPECT(argc == 2 && !pthread_barrier_init(&barrier, NULL, NUM_THREADS + 1));
  for (int round = 0; round < 3; round++) {
    EXPECT((library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL)));
    fill(NULL);
    EXPECT(round > 0 || count_threads() == 1);

    tc_threadpool_t pool;
    pthread_t threads[NUM_THREADS];
    EXPECT(LOADED(tc_create_threadpool)(2, 0, &pool) == tc_status_success);
    for (int index = 0; index < NUM_THREADS; index++) EXPECT(!pthread_create(&threads[index], NULL, work, pool));
    pthread_barrier_wait(&barrier);
    EXPECT(count_threads() > NUM_THREADS);
    EXPECT(LOADED(tc_delete_threadpool)(pool) == tc_status_success);
    EXPECT(!dlclose(library));
    pthread_barrier_wait(&barrier);
    for (int index = 0; index < NUM_THREADS; index++) EXPECT(!pthread_join(threads[index], NULL));
  }
  return EXIT_SUCCESS;
}
