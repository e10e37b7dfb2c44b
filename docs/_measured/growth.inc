| Work | At that size | At ten times the size | Time grew |
| --- | --- | --- | --- |
| `quadratic` on 16,000,000 floats | 4.64 ms, 173 MB | 43.1 ms, 1326 MB | 9.3 times |
| Build, infer, bind and run a chain of 10,000 nodes | 458 ms, 64 MB | 4.62 s, 362 MB | 10.1 times |
| Run a chain of 100 operators on 1M floats (4 MB) | 90.2 ms, 43 MB | 890 ms, 44 MB | 9.9 times |
| Load 100 operators and call each | 7.73 ms, 49 MB | 45 ms, 70 MB | 5.8 times |
