| Work | Opsmith | Peer | Ratio | Goal | Also measured |
| --- | --- | --- | --- | --- | --- |
| Call a C++ operator on 16 floats | 0.68 µs | tvm-ffi 0.753 µs | 0.90 | 1 | `np.square` 0.676 µs; PyTorch 3.77 µs; MXNet 67.8 µs |
| Edit, build, load and call | 257 ms | tvm-ffi 1.91 s | 0.13 | 0.25 | PyTorch 9.3 s; MXNet 6.88 s; Opsmith, source unchanged 9.06 ms; Opsmith, very first build 8.16 s |
| `quadratic` on 16M floats | 4.18 ms | `np.copyto` 7.44 ms | 0.56 | 1 | MXNet 5.01 ms |
| `fast_gemm`, 1024³ | 12.7 ms | NumPy 11.8 ms | 1.07 | 1.43 | the untuned `my_gemm` 121 ms |
| Start Python and import | 162 ms | NumPy 136 ms | 1.20 | 1.5 | MXNet 1.84 s |
| ResNet-18, compiled | 21 ms | MXNet executor 22.8 ms | 0.92 | 1.05 | MXNet block 22.8 ms |
| ResNet-18, plain | 67.3 ms | MXNet executor 22.8 ms | 2.96 | 5 | MXNet block 22.8 ms |
| MobileNet v2, compiled | 6.12 ms | MXNet executor 6.51 ms | 0.94 | 0.85, **missed** | Opsmith, plain 51.9 ms; MXNet block 6.72 ms |
| Eight operators on 4M floats, compiled | 1.75 ms | MXNet 20.1 ms | 0.087 | 0.25 | Opsmith, plain 4.42 ms |
| Partition a chain of 10,000 nodes | 549 ms | MXNet 25.2 s | 0.022 | 0.05 |  |

Measured on 2 cores of an AMD EPYC, with Python 3.11.7, numpy 2.4.6, apache-tvm-ffi 0.1.16, torch 2.13.0+cpu, openvino 2026.5.1.
