#!/bin/sh
# Which gzip level makes this file smallest, and by how much does it beat gzip's default of 6?
#
#   examples/gzip-sweep.sh FILE                     here
#   examples/gzip-sweep.sh FILE --machine box       on a registered machine, where FILE must be
file=${1:?name a file to compress}
shift

exec rookery oncall run --name gzip-levels --budget 10m \
  --param LEVEL=1,3,6,9 --baseline LEVEL=6 \
  --reading 'bytes=wc -c <"$TRIAL_DIR/file.gz"' --goal min \
  "$@" -- sh -c 'gzip -v "-$LEVEL" <"$0" >"$TRIAL_DIR/file.gz"' "$file"
