// Lends the library the threads that ggml has sent into a node.
//
// Thread 0 leads: it calls the library, and posts each parallel-for in the node's work buffer. The others follow
// until it posts the outcome. Every thread passes the same barriers, and all the state belongs to one graph's run,
// so that contexts share nothing and never wait for one another.

#pragma once

#include <tensorcore.h>

#include <cstring>

#include "ggml-cpu-impl.h"
#include "usage.hpp"

namespace {

class Team {
  // Without a task it is the last one, and has the outcome.
  struct Post {
    tc_task_fn task;
    void* context;
    size_t count;
    Outcome outcome;
  };

 public:
  // The bytes that it takes at the start of the work buffer.
  static constexpr size_t kSize = sizeof(Post);

  explicit Team(const ggml_compute_params* params) : params_(params) {}

  // Every thread calls this and gets the same outcome. Only thread 0 runs `work(threadpool)`.
  template <typename Work>
  Outcome run(Work work) {
    if (params_->nth == 1) return work(nullptr);
    const Outcome outcome = params_->ith == 0 ? lead(work) : follow();
    // The stock kernel would overwrite the post before every thread has read it.
    if (outcome != Outcome::served) ggml_barrier(params_->threadpool);
    return outcome;
  }

 private:
  template <typename Work>
  Outcome lead(Work work) {
    tc_threadpool_t threadpool = nullptr;
    const bool has_pool = tc_wrap_threadpool(params_->nth, parallel_for, this, 0, &threadpool) == tc_status_success;
    const Outcome outcome = has_pool ? work(threadpool) : Outcome::refused;
    tc_delete_threadpool(threadpool);
    send({nullptr, nullptr, 0, outcome});
    return outcome;
  }

  Outcome follow() {
    for (;;) {
      Post post;
      ggml_barrier(params_->threadpool);
      std::memcpy(&post, params_->wdata, sizeof post);
      if (post.task == nullptr) return post.outcome;
      take_part(post);
    }
  }

  static void parallel_for(void* team, size_t count, tc_task_fn task, void* context) {
    const Post post = {task, context, count, Outcome::served};
    static_cast<Team*>(team)->send(post);
    static_cast<Team*>(team)->take_part(post);
  }

  void send(const Post& post) {
    std::memcpy(params_->wdata, &post, sizeof post);
    ggml_barrier(params_->threadpool);
  }

  // There are never more tasks than threads.
  void take_part(const Post& post) {
    if (static_cast<size_t>(params_->ith) < post.count) post.task(post.context, params_->ith);
    ggml_barrier(params_->threadpool);
  }

  const ggml_compute_params* params_;
};

}  // namespace
