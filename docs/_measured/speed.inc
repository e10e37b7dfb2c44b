| Work | Opsmith | Peer | Ratio | Goal | Also measured |
| --- | --- | --- | --- | --- | --- |
| Call a C++ operator on 16 floats | 0.338 µs | tvm-ffi 0.343 µs | 0.99 | 1 | `np.square` 0.321 µs; PyTorch 2.61 µs; MXNet 37 µs |
| Edit, build, load and call | 178 ms | tvm-ffi 1.62 s | 0.11 | 0.25 | PyTorch 6.58 s; MXNet 6.08 s; Opsmith, source unchanged 2.54 ms; Opsmith, very first build 6.69 s |
| `quadratic` on 16M floats | 4.55 ms | `np.copyto` 5.37 ms | 0.85 | 1 | MXNet 6.24 ms |
| `fast_gemm`, 1024³ | 8 ms | NumPy 8.39 ms | 0.95 | 1.43 | the untuned `my_gemm` 173 ms |
| Start Python and import | 305 ms | NumPy 236 ms | 1.29 | 1.5 | MXNet 1.32 s |
| ResNet-18, compiled | 13.8 ms | MXNet executor 13.9 ms | 0.99 | 1.05 | MXNet block 14.6 ms |
| ResNet-18, plain | 57.7 ms | MXNet executor 13.9 ms | 4.15 | 5 | MXNet block 14.6 ms |
| MobileNet v2, compiled | 4.49 ms | MXNet executor 5.45 ms | 0.82 | 0.85 | Opsmith, plain 46.9 ms; MXNet block 5.7 ms |
| Eight operators on 4M floats, compiled | 3.78 ms | MXNet 28.8 ms | 0.13 | 0.25 | Opsmith, plain 7.04 ms |
| Partition a chain of 10,000 nodes | 521 ms | MXNet 26.1 s | 0.02 | 0.05 |  |

Measured on 2 cores of an Intel(R) Xeon(R) Processor @ 2.60GHz with AVX-512, with Python 3.11.7, numpy 2.4.6, apache-tvm-ffi 0.1.16, torch 2.13.0+cpu, openvino 2026.5.1.
