| Work | At that size | At ten times the size | Time grew |
| --- | --- | --- | --- |
| `quadratic` on 16,000,000 floats | 4.7 ms, 173 MB | 45.2 ms, 1326 MB | 9.6 times |
| Build, infer, bind and run a chain of 10,000 nodes | 469 ms, 65 MB | 4.8 s, 374 MB | 10.2 times |
| Run a chain of 100 operators on 1M floats (4 MB) | 93.2 ms, 43 MB | 978 ms, 44 MB | 10.5 times |
| Load 100 operators and call each | 6.27 ms, 49 MB | 31.4 ms, 61 MB | 5.0 times |
