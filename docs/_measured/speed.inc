| Work | Opsmith | Peer | Ratio | Goal | Also measured |
| --- | --- | --- | --- | --- | --- |
| Call a C++ operator on 16 floats | 0.343 µs | tvm-ffi 0.361 µs | 0.95 | 1 | `np.square` 0.33 µs; PyTorch 2.75 µs; MXNet 46.3 µs |
| Edit, build, load and call | 226 ms | tvm-ffi 2 s | 0.11 | 0.25 | PyTorch 7.85 s; MXNet 7.61 s; Opsmith, source unchanged 2.78 ms; Opsmith, very first build 8.27 s |
| `quadratic` on 16M floats | 5.67 ms | `np.copyto` 6.49 ms | 0.87 | 1 | MXNet 8.03 ms |
| `fast_gemm`, 1024³ | 12 ms | NumPy 10.2 ms | 1.17 | 1.43 | the untuned `my_gemm` 224 ms |
| Start Python and import | 364 ms | NumPy 282 ms | 1.29 | 1.5 | MXNet 1.49 s |
| ResNet-18, compiled | 15.4 ms | MXNet executor 14.5 ms | 1.06 | 1.05, **missed** | MXNet block 15.3 ms |
| ResNet-18, plain | 68.4 ms | MXNet executor 14.5 ms | 4.70 | 5 | MXNet block 15.3 ms |
| MobileNet v2, compiled | 5.29 ms | MXNet block 6.45 ms | 0.82 | 0.85 | Opsmith, plain 52 ms; MXNet executor 7.37 ms |
| Eight operators on 4M floats, compiled | 4.32 ms | MXNet 37.4 ms | 0.12 | 0.25 | Opsmith, plain 8.87 ms |
| Partition a chain of 10,000 nodes | 525 ms | MXNet 27.2 s | 0.019 | 0.05 |  |

Measured on 2 cores of an Intel(R) Xeon(R) Processor @ 2.60GHz with AVX-512, with Python 3.11.7, numpy 2.4.6, apache-tvm-ffi 0.1.16, torch 2.13.0+cpu, openvino 2026.5.1.
