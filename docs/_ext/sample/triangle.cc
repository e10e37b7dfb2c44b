#include <cstdio>

int Triangle(int n) { return n * (n + 1) / 2; }

int main() {
  for (int n = 1; n <= 6; ++n) std::printf("%d ", Triangle(n));
  std::printf("\n");
}
