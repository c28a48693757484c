// How a graph's own costs grow with its size. After tools/release-library:
//   cc -O2 -Iinclude benches/graphs.c -Ltarget/release -ltensorcore -Wl,-rpath,target/release -o target/graphs && target/graphs
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <tensorcore.h>
#include <time.h>
#include <unistd.h>

enum { WIDTH = 16, NUM_TRIES = 5 };
enum { DEFINE, CREATE, PLAN, BIND, RESHAPE, RESHAPE_ONE, NUM_PHASES };

static void check(tc_status status) {
  if (status == tc_status_success || status == tc_status_reallocation_required) return;
  fprintf(stderr, "%s\n", tc_get_last_error());
  exit(EXIT_FAILURE);
}

// In microseconds, since the last call.
static double lap(void) {
  static struct timespec last;
  struct timespec start = last;
  clock_gettime(CLOCK_MONOTONIC, &last);
  return (double)(last.tv_sec - start.tv_sec) * 1e6 + (double)(last.tv_nsec - start.tv_nsec) / 1e3;
}

static tc_status keep_shape(void* context, tc_reshape_call* call) {
  (void)context, (void)call;
  return tc_status_success;
}

static tc_status do_nothing(void* context, const tc_run_call* call) {
  (void)context, (void)call;
  return tc_status_success;
}

static uint32_t value(tc_subgraph_t graph, uint32_t flags) {
  uint32_t id;
  check(tc_define_value(graph, tc_datatype_fp32, flags, &id));
  return id;
}

typedef enum family { CUSTOM_NODES, MIXED_NODES, BUFFERS, COLUMNS, NUM_FAMILIES } family;
static const char* const family_names[] = {"custom nodes in a row", "operators and views in a row", "buffers, one setup each",
                                           "columns of one matrix, one setup each"};

// A row of nodes, or else pairs of an input and its negative. Returns how many values are in `externals`.
static size_t define(tc_subgraph_t graph, family kind, size_t count, uint32_t* externals) {
  if (kind >= BUFFERS) {
    for (size_t at = 0; at < count; at += 2) {
      externals[at] = value(graph, TC_FLAG_EXTERNAL_INPUT), externals[at + 1] = value(graph, TC_FLAG_EXTERNAL_OUTPUT);
      check(tc_define_unary(graph, tc_unary_op_negate, 0, NULL, externals[at], externals[at + 1], 0));
    }
    return count;
  }
  tc_custom_node node = {.struct_size = sizeof node, .reshape = keep_shape, .run = do_nothing};
  uint32_t x = externals[0] = value(graph, TC_FLAG_EXTERNAL_INPUT);
  for (size_t at = 0; at < count; at++) {
    uint32_t y = externals[1] = value(graph, at + 1 == count ? TC_FLAG_EXTERNAL_OUTPUT : 0);
    if (kind == CUSTOM_NODES) check(tc_define_custom(graph, &node, 1, &x, 1, &y, 0));
    else if (at % 3 == 0) check(tc_define_binary(graph, tc_binary_op_add, x, externals[0], y, 0));
    else if (at % 3 == 1) check(tc_define_reshape(graph, 1, (int64_t[]){-1}, x, x, y, 0));
    else check(tc_define_concatenate(graph, 0, 1, &x, y, 0));
    x = y;
  }
  return 2;
}

static void reshape(tc_runtime_t runtime, const uint32_t* externals, size_t count, int64_t length) {
  for (size_t at = 0; at < count; at += 2) check(tc_reshape_external_value(runtime, externals[at], 1, &length));
  check(tc_reshape_runtime(runtime));
}

static void time_phases(family kind, size_t count, double* times) {
  uint32_t* externals = malloc(count * sizeof *externals);
  float* data = malloc(count * WIDTH * sizeof *data);
  tc_subgraph_t graph;
  tc_runtime_t runtime;
  lap();
  check(tc_create_subgraph(0, &graph));
  size_t num_externals = define(graph, kind, count, externals);
  times[DEFINE] = lap();
  check(tc_create_runtime(graph, NULL, &runtime));
  times[CREATE] = lap();
  reshape(runtime, externals, num_externals, WIDTH);
  times[PLAN] = lap();
  for (size_t turn = 0; turn < num_externals; turn++) {
    tc_external_value own = {externals[turn], data + turn * WIDTH, WIDTH * sizeof *data, NULL};
    tc_external_value column = {externals[turn], data + turn, (count * WIDTH - turn) * sizeof *data, (int64_t[]){(int64_t)count}};
    check(tc_setup_runtime(runtime, 1, kind == COLUMNS ? &column : &own));
  }
  times[BIND] = lap();
  for (int turn = 1; turn <= 4; turn++) reshape(runtime, externals, num_externals, WIDTH - turn);
  times[RESHAPE] = lap() / 4;
  for (int turn = 0; turn < 4; turn++) reshape(runtime, externals, 1, WIDTH - 4);
  times[RESHAPE_ONE] = lap() / 4;
  check(tc_delete_runtime(runtime));
  check(tc_delete_subgraph(graph));
  free(externals), free(data);
}

// Lowers each of `best` to the time of its phase, in a new process: in this one, `malloc` would give a
// small graph pages that are mapped already, and a large one fresh pages.
static void measure(family kind, size_t count, double* best) {
  double times[NUM_PHASES];
  int ends[2];
  if (pipe(ends) != 0) exit(EXIT_FAILURE);
  fflush(stdout);
  if (fork() == 0) {
    time_phases(kind, count, times);
    _exit(write(ends[1], times, sizeof times) != sizeof times);
  }
  close(ends[1]);
  if (read(ends[0], times, sizeof times) != sizeof times) exit(EXIT_FAILURE);
  close(ends[0]);
  wait(NULL);
  for (int phase = 0; phase < NUM_PHASES; phase++) best[phase] = best[phase] && best[phase] < times[phase] ? best[phase] : times[phase];
}

static long peak_kilobytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

// With an argument, that is the smaller count.
int main(int argc, char** argv) {
  size_t count = argc > 1 ? strtoul(argv[1], NULL, 10) / 2 * 2 : 10000;
  if (count == 0) return fprintf(stderr, "The count must be at least 2.\n"), EXIT_FAILURE;
  printf("Microseconds at %zu, and the factor at ten times that\n", count);
  printf("| Graph | Define | Create | First reshape | Bind | Reshape | Reshape, no change |\n|---|--:|--:|--:|--:|--:|--:|\n");
  for (family kind = 0; kind < NUM_FAMILIES; kind++) {
    double small[NUM_PHASES] = {0}, large[NUM_PHASES] = {0};
    for (int turn = 0; turn < NUM_TRIES; turn++) measure(kind, count, small), measure(kind, 10 * count, large);
    printf("| %s |", family_names[kind]);
    for (int phase = 0; phase < NUM_PHASES; phase++) printf(" %.*f, %.1f× |", small[phase] < 10, small[phase], large[phase] / small[phase]);
    printf("\n");
  }
  long before = peak_kilobytes();
  time_phases(CUSTOM_NODES, 10 * count, (double[NUM_PHASES]){0});
  printf("\n%zu custom nodes: at most %.0f resident bytes each\n", 10 * count, (double)(peak_kilobytes() - before) * 102.4 / (double)count);
  return EXIT_SUCCESS;
}
