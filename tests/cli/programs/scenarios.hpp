#pragma once

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

// The test programs are each a set of tiny scenarios, chosen by the first argument.
inline std::vector<std::string> scenario_arguments;

inline int run_scenario(int argc, char** argv, const std::map<std::string, void (*)()>& scenarios) {
  if (argc < 2 || !scenarios.contains(argv[1])) return 2;
  scenario_arguments.assign(argv + 2, argv + argc);
  scenarios.at(argv[1])();
  return 0;
}

inline void expect(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "expected %s\n", what);
  std::_Exit(1);
}
#define EXPECT(condition) expect(static_cast<bool>(condition), #condition)

// Makes a block resident, and keeps the compiler from removing it.
inline void* touch(void* block, size_t bytes) {
  std::memset(block, 1, bytes);
  asm volatile("" : : "r"(block) : "memory");
  return block;
}
