#pragma once

#include "ledger/survey.hpp"

// How a process's memory went over time, and by stack: what the page and the exports draw.
namespace vramwhy {

struct SpaceCourse {
  struct Sample {
    uint64_t time_ns, total_bytes;
    std::vector<std::pair<size_t, int64_t>> bytes;  // by index in `rows`; they sum to the total
  };
  struct Reading {
    uint64_t time_ns, bytes;
  };
  struct Stack {
    std::vector<Site> frames;  // outermost first
    std::string label;
    int64_t bytes;
  };

  std::string name;
  std::vector<RowKey> rows;
  std::vector<Sample> samples;    // the highest moment of each stretch of the run, the stages, and the end
  std::vector<Reading> readings;  // of nvidia-smi or RSS
  std::vector<Stack> stacks;      // at the report's moment
};

struct Course {
  struct Mark {
    uint64_t time_ns;
    std::string name;
  };

  std::vector<SpaceCourse> spaces;  // GPUs first
  std::vector<Mark> marks;          // thinned out, where they repeat
};

// By ImageId. Its size does not depend on the run's length.
std::vector<Course> chart_courses(const Survey& survey, const std::vector<Viewpoint>& moment,
                                  const std::vector<Viewpoint>& landmarks);

}  // namespace vramwhy
