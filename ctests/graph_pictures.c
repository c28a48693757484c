// DOT and SVG.
#include "graphs.h"

static const char awkward[] = "\"]\\N<a>&amp;\n\x01\xff\xef\xbf\xbf \xc3\xa9";
static char text[1 << 14];

TEST(dot_shows_every_node_and_escapes_names) {
  begin_graph();
  uint32_t x = input(), part = slice(1, 2, 5, x, inner()), y = add(part, x, output());
  OK(tc_set_value_name(graph, x, awkward));
  OK(tc_set_node_name(graph, y, "sum"));
  size_t length = 0;
  OK(tc_write_subgraph_dot(graph, 0, text, sizeof text, &length));
  CHECK(length == strlen(text) && !strncmp(text, "digraph", 7) && !strcmp(text + length - 2, "}\n"));
  CHECK(strstr(text, "v0 [label=\"\\\"]\\\\N<a>&amp;amp;\\\\x0a\\\\x01\\\\xff\\\\xef\\\\xbf\\\\xbf \xc3\xa9\\ninput 0: fp32\""));
  CHECK(strstr(text, "node 0: slice 2:5:1 of axis 1") && strstr(text, "sum\\nnode 1: add"));
  CHECK(strstr(text, "v1 -> n1 [label=0];\n  v0 -> n1 [label=1];\n  n1 -> v2;"));
  OK(tc_delete_subgraph(graph));
}

TEST(dot_cuts_a_name_that_graphviz_could_not_read) {
  begin_graph();
  char name[4097] = {0};
  OK(tc_set_value_name(graph, input(), memset(name, '&', 4096)));
  size_t length = 0;
  OK(tc_write_subgraph_dot(graph, 0, text, sizeof text, &length));
  CHECK(length < 16384 && strstr(text, "&amp;...\\ninput 0"));
  OK(tc_delete_subgraph(graph));
}

TEST(text_is_sized_and_cut_as_by_snprintf) {
  begin_graph();
  size_t length = 0, again = 0;
  OK(tc_write_subgraph_dot(graph, 0, NULL, 0, &length));
  for (size_t size = 1; size <= length + 2; size++) {
    memset(text, '#', length + 3);
    OK(tc_write_subgraph_dot(graph, 0, text, size, &again));
    CHECK(again == length && strlen(text) == (size > length ? length : size - 1) && text[size] == '#');
  }
  REFUSED(tc_write_subgraph_dot(graph, 0, NULL, 1, &length), "text_out is NULL");
  OK(tc_delete_subgraph(graph));
}

TEST(a_long_name_is_cut_in_messages_and_refused_past_the_limit) {
  begin_graph();
  uint32_t y = output();
  text[0] = 'a';
  for (int at = 1; at < 4097; at += 2) memcpy(text + at, "\xc3\xa9", 3);
  FAILS(tc_set_value_name(graph, y, text), unsupported_parameter, "limit of 4096");
  text[4095] = 0;
  OK(tc_set_value_name(graph, y, text));
  REFUSED(tc_set_node_name(graph, y, NULL), "\xc3\xa9...\" is the output of no node");
  OK(tc_set_value_name(graph, y, NULL));
  REFUSED(tc_set_node_name(graph, y, NULL), "value 0 is the output of no node");
  OK(tc_delete_subgraph(graph));
}

TEST(the_svg_has_a_box_for_each_value_in_the_workspace) {
  begin_graph();
  uint32_t x = input(), first = stored(x, inner());
  convert(convert(negate(first, inner()), quantized(0)), output());
  OK(tc_set_value_name(graph, first, awkward));
  tc_runtime_t runtime = end_graph();
  size_t length = 0;
  FAILS(tc_write_workspace_svg(runtime, 0, text, sizeof text, &length), invalid_state, "not been reshaped");
  SET_SHAPE(runtime, x, 8, 64);
  NEEDS_SETUP(runtime);
  OK(tc_write_workspace_svg(runtime, 0, text, sizeof text, &length));
  int num_boxes = 0;
  for (const char* at = text; (at = strstr(at, "<rect")); at++) num_boxes++;
  CHECK(length == strlen(text) && num_boxes == 4 && strstr(text, "Workspace of 2624 bytes; lower bound 2624"));
  CHECK(strstr(text, ">&quot;]\\N&lt;a&gt;&amp;amp;\\x0a\\x01\\xff\\xef\\xbf\\xbf \xc3\xa9</text>") && !strstr(text, "<a>"));
  CHECK(strstr(text, "the params of value") && strstr(text, "2048 bytes at 0, steps 0 to 1"));
  SET_SHAPE(runtime, x, 0, 64);
  NEEDS_SETUP(runtime);
  OK(tc_write_workspace_svg(runtime, 0, text, sizeof text, &length));
  CHECK(!strstr(text, "<rect") && !strstr(text, "NaN") && strstr(text, "</svg>"));
  OK(tc_delete_runtime(runtime));
}
