#include <cstdio>
#include <cstdlib>

int main(int argc, char** argv) {
  long sum = 0;
  for (int index = 1; index < argc; ++index) {
    char* end = nullptr;
    sum += std::strtol(argv[index], &end, 10);
    if (*end != '\0') return 1;
  }
  std::printf("%ld\n", sum);
}
