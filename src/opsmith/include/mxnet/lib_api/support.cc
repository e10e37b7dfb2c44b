// Everything that lib_api.h leaves undefined under -DOPSMITH_PREBUILT_SUPPORT, as one object file.
#ifndef OPSMITH_PREBUILT_SUPPORT
#error "Compile support.cc and the library that links it with -DOPSMITH_PREBUILT_SUPPORT."
#endif

#include "impl/all.h"

template class mxnet::ext::Registry<mxnet::ext::CustomOp>;
template class mxnet::ext::Registry<mxnet::ext::CustomPartitioner>;
template class mxnet::ext::Registry<mxnet::ext::CustomPass>;
