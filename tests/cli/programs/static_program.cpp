#include <unistd.h>

int main(int argc, char** /*argv*/) {
  if (argc > 1) usleep(1'500'000);
  return 7;
}
