// Times attention on an fp16 cache of [tokens, heads, width], on 1, 2, 4 and more threads. It needs no peer.
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorcore.h>
#include <time.h>

typedef struct {
  int64_t heads, key_heads, queries, keys, width;
} Problem;

static const Problem problems[] = {{9, 3, 1024, 1024, 64}, {32, 8, 512, 8192, 128}, {9, 3, 1, 8192, 64},
                                   {32, 8, 1, 8192, 128},  {8, 1, 1, 32768, 128}};

static void require(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "%s\n", what ? what : tc_get_last_error());
  exit(1);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

// Magnitudes from 0.125 to 2, of either sign.
static tc_array random_halves(const int64_t* dims, const int64_t* strides) {
  size_t count = (size_t)(dims[0] * dims[1] * dims[2]);
  uint16_t* halves = malloc(2 * count);
  require(halves != NULL, "out of memory");
  for (size_t i = 0; i < count; i++) halves[i] = (uint16_t)(0x3000 | (rand() & 0x8fff));
  return (tc_array){halves, 2 * count, tc_datatype_fp16, .num_dims = 3, .dims = dims, .strides = strides};
}

// The shortest call in half a second.
static double least_seconds(const tc_array* inputs, const tc_array* y, size_t threads) {
  const tc_operator attention = {.struct_size = sizeof attention, .type = tc_operator_type_attention, .flags = TC_FLAG_CAUSAL};
  tc_threadpool_t pool;
  require(tc_create_threadpool(threads, 0, &pool) == tc_status_success, NULL);
  double least = 1e9, end = now() + 0.5;
  for (int calls = 0; calls < 3 || now() < end; calls++) {
    double start = now();
    require(tc_run_operator(&attention, 3, inputs, 1, y, 0, pool) == tc_status_success, NULL);
    double seconds = now() - start;
    least = seconds < least ? seconds : least;
  }
  require(tc_delete_threadpool(pool) == tc_status_success, NULL);
  return least;
}

int main(int argc, char** argv) {
  const size_t most = argc == 2 ? strtoul(argv[1], NULL, 10) : 0;
  require(most >= 1 && most <= 1024, "Give the most threads, from 1 to 1024.");
  printf("| heads/key heads, queries, keys, width | one thread (%s) |", tc_get_isa());
  for (size_t threads = 2; threads <= most; threads *= 2) printf(" %zu |", threads);
  printf(" digest |\n");
  for (const Problem* p = problems; p != problems + sizeof problems / sizeof *problems; p++) {
    const int64_t rows[] = {p->heads, p->queries, p->width}, cache[] = {p->key_heads, p->keys, p->width};
    const int64_t strides[] = {p->width, p->key_heads * p->width, 1};
    const tc_array inputs[] = {random_halves(rows, NULL), random_halves(cache, strides), random_halves(cache, strides)};
    const tc_array alone = random_halves(rows, NULL), shared = random_halves(rows, NULL);
    const double one = least_seconds(inputs, &alone, 1);
    printf("| %d/%d, %d, %d, %d | %.3g ms |", (int)p->heads, (int)p->key_heads, (int)p->queries, (int)p->keys, (int)p->width,
           1e3 * one);
    for (size_t threads = 2; threads <= most; threads *= 2) {
      memset(shared.data, 0, shared.size);
      printf(" %.1fx |", one / least_seconds(inputs, &shared, threads));
      require(!memcmp(alone.data, shared.data, alone.size), "The pool has changed the result.");
    }
    uint32_t digest = 0;
    for (size_t i = 0; i < alone.size; i++) digest = digest * 31 + ((const uint8_t*)alone.data)[i];
    printf(" %08x |\n", (unsigned)digest);
    for (int i = 0; i < 3; i++) free(inputs[i].data);
    free(alone.data), free(shared.data);
  }
}
