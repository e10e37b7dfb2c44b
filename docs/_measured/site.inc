| Build | Time |
| --- | --- |
| Cold: every page runs, and every source is compiled | 183 s |
| Warm: nothing has changed | 16.2 s |
| After an edit to one tutorial | 20.7 s |
