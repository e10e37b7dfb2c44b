/// Backend operators, written with MXNet's spellings. Opsmith's own elementwise operators use this header
/// too. It needs C++17, and nothing has to be linked.
#ifndef OPSMITH_BACKEND_H_
#define OPSMITH_BACKEND_H_

#include <algorithm>
#include <cmath>

#include "backend/check.h"
#include "backend/half.h"
#include "backend/inference.h"
#include "backend/kernel.h"
#include "backend/kernel_gpu.h"
#include "backend/parameter.h"
#include "backend/registration.h"
#include "backend/shape.h"
#include "backend/tensor.h"

// `library.build` compiles the support code once and links it. Otherwise it comes along here.
#ifndef OPSMITH_PREBUILT_SUPPORT
#include "backend/support.cc"
#endif

#endif  // OPSMITH_BACKEND_H_
