| Build | Time |
| --- | --- |
| Cold: every page runs, and every source is compiled | 155 s |
| Warm: nothing has changed | 15.9 s |
| After an edit to one tutorial | 18.5 s |
