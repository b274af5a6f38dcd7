#pragma once

#include <map>

#include "trace/events.hpp"
#include "trace/text.hpp"

namespace vramwhy {

struct PipelineElement {
  std::string name, factory;
  event::Backlog most{}, latest{};  // if it is a queue
};

// A process's GStreamer elements, by id.
class Pipeline : public std::map<uint64_t, PipelineElement> {
 public:
  void name(uint64_t id, std::string_view names) {
    std::tie((*this)[id].name, (*this)[id].factory) = split_once(names, '\0');
  }

  void note(const event::Backlog& backlog) {
    PipelineElement& queue = (*this)[backlog.element];
    queue.latest = backlog;
    if (backlog.buffers > queue.most.buffers) queue.most = backlog;
  }
};

}  // namespace vramwhy
