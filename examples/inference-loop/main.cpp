// Usage: inference-loop healthy|forgotten-destroy|library-leak
#include <cstdio>
#include <string>
#include <vramwhy/mark.hpp>

#include "toy_engine.hpp"

int main(int argc, char** argv) {
  const std::string form = argc == 2 ? argv[1] : "";
  if (form != "healthy" && form != "forgotten-destroy" && form != "library-leak") {
    std::fputs("usage: inference-loop healthy|forgotten-destroy|library-leak\n", stderr);
    return 2;
  }
  int label = 0;
  for (int i = 0; i < 20; ++i) {
    ToyEngine* engine = toy_engine_create(form == "library-leak");  // site: engine
    label = toy_engine_infer(engine);
    if (form != "forgotten-destroy") toy_engine_destroy(engine);
    vramwhy::mark("iteration");
  }
  std::printf("class %d\n", label);
}
