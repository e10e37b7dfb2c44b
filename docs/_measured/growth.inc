| Work | At that size | At ten times the size | Time grew |
| --- | --- | --- | --- |
| `quadratic` on 16,000,000 floats | 6.76 ms, 173 MB | 66.2 ms, 1326 MB | 9.8 times |
| Build, infer, bind and run a chain of 10,000 nodes | 479 ms, 65 MB | 4.8 s, 373 MB | 10.0 times |
| Run a chain of 100 operators on 1M floats (4 MB) | 116 ms, 43 MB | 950 ms, 44 MB | 8.2 times |
| Load 100 operators and call each | 6.45 ms, 49 MB | 32 ms, 60 MB | 5.0 times |
