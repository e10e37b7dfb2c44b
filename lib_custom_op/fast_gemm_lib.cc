// float32 matrix multiplication in five steps, each faster than the one before. None calls a BLAS.
//
//   gemm_naive       the formula as it is written
//   gemm_reordered   the loops in the order of memory
//   gemm_blocked     B packed into blocks that stay in the cache
//   gemm_tiled       a tile of C held in vector registers
//   fast_gemm        the same on several threads
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "mxnet/lib_api.h"

namespace {

// [matrix-start]
// A matrix, or a rectangle within one. `stride` is the distance from one row to the next.
struct Matrix {
  float* data;
  int64_t rows, columns, stride;

  float* operator[](int64_t row) const { return data + row * stride; }

  // Near the edges a part is smaller than was asked for.
  Matrix part(int64_t row, int64_t column, int64_t height, int64_t width) const {
    return {(*this)[row] + column, std::min(height, rows - row), std::min(width, columns - column), stride};
  }
};

using Step = void (*)(Matrix a, Matrix b, Matrix c);

// The first four steps add the product of a and b to c, so c has to be cleared first.
template <Step add_product>
void from_zero(Matrix a, Matrix b, Matrix c) {
  for (int64_t i = 0; i < c.rows; ++i) std::fill_n(c[i], c.columns, 0.0f);
  add_product(a, b, c);
}

// An inlined function is compiled with the vector instructions that its caller may use.
#define ALWAYS_INLINE inline __attribute__((always_inline))
// [matrix-end]

// [naive-start]
void naive(Matrix a, Matrix b, Matrix c) {
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t j = 0; j < c.columns; ++j) {
      float sum = 0;
      for (int64_t p = 0; p < a.columns; ++p) sum += a[i][p] * b[p][j];
      c[i][j] += sum;
    }
  }
}
// [naive-end]

// [reordered-start]
void reordered(Matrix a, Matrix b, Matrix c) {
  for (int64_t i = 0; i < c.rows; ++i) {
    for (int64_t p = 0; p < a.columns; ++p) {
      const float factor = a[i][p];
      for (int64_t j = 0; j < c.columns; ++j) c[i][j] += factor * b[p][j];
    }
  }
}
// [reordered-end]

// [blocked-start]
// 256 by 512 floats are 512 KiB, which fits in the second-level cache of a recent core.
constexpr int64_t kDepth = 256, kWidth = 512;
struct alignas(64) Block {
  float values[kDepth * kWidth];
};

// Copies a part of a matrix into compact rows of `width` floats, filled up with zeros.
ALWAYS_INLINE Matrix pack(Matrix part, float* destination, int64_t width) {
  const Matrix packed{destination, part.rows, part.columns, width};
  for (int64_t row = 0; row < part.rows; ++row) {
    if (part.columns == width) {  // Once inlined, the size is a constant, which makes the copy quick.
      std::memcpy(packed[row], part[row], width * sizeof(float));
    } else {
      std::fill(std::copy_n(part[row], part.columns, packed[row]), packed[row] + width, 0.0f);
    }
  }
  return packed;
}

void blocked(Matrix a, Matrix b, Matrix c) {
  const std::unique_ptr<Block> block(new Block);
  for (int64_t j = 0; j < b.columns; j += kWidth) {
    for (int64_t p = 0; p < b.rows; p += kDepth) {
      const Matrix packed = pack(b.part(p, j, kDepth, kWidth), block->values, kWidth);
      reordered(a.part(0, p, a.rows, kDepth), packed, c.part(0, j, c.rows, kWidth));
    }
  }
}
// [blocked-end]

// [tile-start]
// Adds to a tile of C that is kRows high and two vectors wide. `a` holds kRows rows, kDepth apart,
// and `b` holds `depth` rows of two vectors each.
template <int kLanes, int kRows>
ALWAYS_INLINE void tile(const float* a, const float* b, int64_t depth, Matrix c) {
  // A vector of kLanes floats. GCC and Clang turn arithmetic on it into the processor's own instructions.
  typedef float Vector __attribute__((vector_size(kLanes * sizeof(float)), may_alias));
  const Vector* b_vectors = reinterpret_cast<const Vector*>(b);

  Vector sums[kRows][2] = {};
  for (int64_t p = 0; p < depth; ++p) {
    const Vector left = b_vectors[2 * p], right = b_vectors[2 * p + 1];
    // Ask now for what is needed eight passes later, so that it has arrived by then.
    __builtin_prefetch(b_vectors + 2 * p + 16);
    __builtin_prefetch(b_vectors + 2 * p + 17);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      sums[row][0] += a[row * kDepth + p] * left;
      sums[row][1] += a[row * kDepth + p] * right;
    }
  }

  // At an edge of C, only part of the tile exists.
  float values[kRows][2 * kLanes];
  std::memcpy(values, sums, sizeof sums);
  for (int64_t row = 0; row < c.rows; ++row) {
    for (int64_t column = 0; column < c.columns; ++column) c[row][column] += values[row][column];
  }
}
// [tile-end]

// [tiled-start]
template <int kLanes, int kRows>
ALWAYS_INLINE void tiled_with(Matrix a, Matrix b, Matrix c) {
  constexpr int64_t kColumns = 2 * kLanes;
  const std::unique_ptr<Block> block(new Block);
  float a_strip[kRows * kDepth] = {};
  for (int64_t j = 0; j < b.columns; j += kWidth) {
    for (int64_t p = 0; p < b.rows; p += kDepth) {
      // The block of B is now packed as narrow strips, each in the order in which a tile reads it.
      const Matrix part = b.part(p, j, kDepth, kWidth);
      for (int64_t strip = 0; strip < part.columns; strip += kColumns) {
        pack(part.part(0, strip, kDepth, kColumns), block->values + strip * kDepth, kColumns);
      }
      for (int64_t i = 0; i < a.rows; i += kRows) {
        pack(a.part(i, p, kRows, kDepth), a_strip, kDepth);
        for (int64_t strip = 0; strip < part.columns; strip += kColumns) {
          tile<kLanes, kRows>(a_strip, block->values + strip * kDepth, part.rows,
                              c.part(i, j + strip, kRows, kColumns));
        }
      }
    }
  }
}
// [tiled-end]

// [dispatch-start]
#ifdef __x86_64__
// 32 registers of 16 floats: 24 of them hold the tile.
__attribute__((target("avx512f"))) void tiled_avx512(Matrix a, Matrix b, Matrix c) {
  tiled_with<16, 12>(a, b, c);
}
// 16 registers of 8 floats: 12 of them hold the tile.
__attribute__((target("avx2,fma"))) void tiled_avx2(Matrix a, Matrix b, Matrix c) {
  tiled_with<8, 6>(a, b, c);
}
#endif

void tiled(Matrix a, Matrix b, Matrix c) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return tiled_avx512(a, b, c);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return tiled_avx2(a, b, c);
#endif
  tiled_with<4, 6>(a, b, c);  // Every x86-64 and 64-bit Arm processor has vectors of 4 floats.
}
// [dispatch-end]

// [threaded-start]
int64_t available_threads() {
  const char* setting = std::getenv("OPSMITH_NUM_THREADS");
  const int64_t count = setting && *setting ? std::atoi(setting) : std::thread::hardware_concurrency();
  return std::max<int64_t>(count, 1);
}

void threaded(Matrix a, Matrix b, Matrix c) {
  // Starting a thread takes as long as a few million multiplications.
  const int64_t worthwhile = 1 + c.rows * c.columns * a.columns / 8'000'000;
  const int64_t threads = std::min(available_threads(), worthwhile);
  if (threads == 1) return from_zero<tiled>(a, b, c);

  // The caller takes no band: a new thread may start on the caller's core, and would have to wait for it.
  const int64_t height = (c.rows + threads - 1) / threads;
  std::vector<std::future<void>> bands;
  for (int64_t row = 0; row < c.rows; row += height) {
    bands.push_back(std::async(std::launch::async, from_zero<tiled>, a.part(row, 0, height, a.columns), b,
                               c.part(row, 0, height, c.columns)));
  }
  for (auto& band : bands) band.get();  // This also brings an exception back to the caller.
}
// [threaded-end]

mxnet::ext::MXReturnValue inferShape(const opsmith::Attrs&, opsmith::Shapes* inputs,
                                     opsmith::Shapes* outputs) {
  const auto &a = inputs->at(0), &b = inputs->at(1);
  if (a.size() != 2 || b.size() != 2 || a[1] != b[0]) {
    MX_ERROR_MSG << "the inputs must be matrices of shapes (m, k) and (k, n), got " << opsmith::shapeText(a)
                 << " and " << opsmith::shapeText(b);
    return mxnet::ext::MX_FAIL;
  }
  outputs->at(0) = {a[0], b[1]};
  return mxnet::ext::MX_SUCCESS;
}

template <Step step>
constexpr auto run = [](auto call) {
  const auto matrix = [](auto array) {
    return Matrix{const_cast<float*>(array.data()), array.dim(0), array.dim(1), array.dim(1)};
  };
  auto c = call.output(0);
  if (c.size() > 0) step(matrix(call.input(0)), matrix(call.input(1)), matrix(c));
};

}  // namespace

#define REGISTER_STEP(name, step, how)                 \
  REGISTER_OP(name)                                    \
      .describe("Multiplies float32 matrices, " how)   \
      .input("a", "A matrix of m rows and k columns.") \
      .input("b", "A matrix of k rows and n columns.") \
      .pure()                                          \
      .setInferShape(inferShape)                       \
      .forward(run<step>)

REGISTER_STEP(gemm_naive, from_zero<naive>, "as the formula is written.");
REGISTER_STEP(gemm_reordered, from_zero<reordered>, "with the loops in the order of memory.");
REGISTER_STEP(gemm_blocked, from_zero<blocked>, "in blocks that stay in the cache.");
REGISTER_STEP(gemm_tiled, from_zero<tiled>, "in tiles that stay in vector registers.");
REGISTER_STEP(fast_gemm, threaded, "in tiles, on several threads.");
