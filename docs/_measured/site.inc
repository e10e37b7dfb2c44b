| Build | Time |
| --- | --- |
| Cold: every page runs, and every source is compiled | 187 s |
| Warm: nothing has changed | 13.8 s |
| After an edit to one tutorial | 16.9 s |
