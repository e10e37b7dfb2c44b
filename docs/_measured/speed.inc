| Work | Opsmith | Peer | Ratio | Goal | Also measured |
| --- | --- | --- | --- | --- | --- |
| Call a C++ operator on 16 floats | 0.33 µs | tvm-ffi 0.344 µs | 0.96 | 1 | `np.square` 0.319 µs; PyTorch 2.57 µs; MXNet 39.1 µs |
| Edit, build, load and call | 219 ms | tvm-ffi 1.75 s | 0.13 | 0.25 | PyTorch 7.47 s; MXNet 6.68 s; Opsmith, source unchanged 3.22 ms; Opsmith, very first build 7.46 s |
| `quadratic` on 16M floats | 7.04 ms | `np.copyto` 6.58 ms | 1.07 | 1, **missed** | MXNet 9.09 ms |
| `fast_gemm`, 1024³ | 13.3 ms | NumPy 9.52 ms | 1.40 | 1.43 | the untuned `my_gemm` 174 ms |
| Start Python and import | 306 ms | NumPy 240 ms | 1.27 | 1.5 | MXNet 1.33 s |
| ResNet-18, compiled | 15 ms | MXNet executor 14.5 ms | 1.03 | 1.05 | MXNet block 16.5 ms |
| ResNet-18, plain | 60.2 ms | MXNet executor 14.5 ms | 4.15 | 5 | MXNet block 16.5 ms |
| MobileNet v2, compiled | 6.4 ms | MXNet executor 6.78 ms | 0.94 | 0.85, **missed** | Opsmith, plain 63 ms; MXNet block 7.54 ms |
| Eight operators on 4M floats, compiled | 4.39 ms | MXNet 40.5 ms | 0.11 | 0.25 | Opsmith, plain 9.39 ms |
| Partition a chain of 10,000 nodes | 666 ms | MXNet 45.4 s | 0.015 | 0.05 |  |

Measured on 2 cores of an Intel(R) Xeon(R) Processor @ 2.60GHz with AVX-512, with Python 3.11.7, numpy 2.4.6, apache-tvm-ffi 0.1.16, torch 2.13.0+cpu, openvino 2026.5.1.
