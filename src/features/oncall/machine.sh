# The half of oncall that runs on a machine, in POSIX sh. The host sends it with each request, and leaves a copy with
# each campaign and queue, so that jobs start, end and keep to their budget without the host.
#
#   CAMPAIGN/  machine.sh  settings.sh  deadline
#     TRIAL/   params.sh  pid  started  log  out/  readings  exit
#   QUEUE/     machine.sh  limit  changed  waiting/ENTRY  slots/N
#
# Lines for the host start with "@". Functions answer in variables, as a subshell for each job would cost too much.

READING_SECONDS=30
boot=
if [ -r /proc/sys/kernel/random/boot_id ]; then read -r boot </proc/sys/kernel/random/boot_id; fi

# Sets $now, in milliseconds.
read_clock() {
  now=$(date +%s%N)
  if [ ${#now} -eq 19 ]; then now=${now%??????}; else now=$(date +%s)000; fi
}

# put FILE TEXT: whole or not at all.
put() { printf '%s\n' "$2" >"$1.$$" && mv -f "$1.$$" "$1"; }

# Starts a command in the background, in a process group of its own, whose id is $!.
detach() {
  if command -v setsid >/dev/null; then
    setsid "$@" </dev/null &
  else
    set -m
    nohup "$@" </dev/null &
    set +m
  fi
}

# identify PID: sets $identity, which differs for a later process with the same id, and is empty for none.
identify() {
  identity=
  if [ ! -r /proc/self/stat ]; then
    identity=$(LC_ALL=C TZ=UTC ps -o lstart= -p "$1" | tr -d ' ')
  elif { read -r stat <"/proc/$1/stat"; } 2>/dev/null; then
    set -- ${stat##*) }
    [ "$1" = Z ] || identity=$boot:${20}
  fi
}

# claim FILE: only one process ever succeeds.
claim() {
  identify $$
  (set -C && echo "$$ $identity" >"$1") 2>/dev/null
}

# is_held FILE: whether the process that claimed it, $holder, still lives.
is_held() {
  holder= claimed=
  [ -s "$1" ] || [ ! -e "$1" ] || sleep 1
  { read -r holder claimed <"$1"; } 2>/dev/null || return 1
  identify "$holder"
  [ "$identity" = "$claimed" ]
}

# ---- One trial

open_trial() {
  trial=$1 campaign=${1%/*}
  mark="${campaign##*/}/${trial##*/};"
}

# launch COMMAND [MARK]: in the trial's directory and environment. Params never reach these scripts' own shell.
launch() {
  detach /bin/sh -c '
    [ -z "$1" ] || . "$1"
    cd "$2" || exit 126
    export TRIAL_ID="${0##*/}" TRIAL_DIR="$0/out" TRIAL_LOG="$0/log" ROOKERY_JOB="$4"
    . "$0/params.sh"
    exec /bin/sh -c "$3"' "$trial" "$environment" "$workdir" "$1" "${2-}"
}

# limiting SECONDS DIRECTORY COMMAND...: each `bounded` in it has this long. One watchdog serves them all, and outlives
# this shell only to end the last. Their output goes to the file $output, for the caller to remove.
limiting() {
  current=$2/helper.$$ output=$2/output.$$
  : >"$current" && : >"$output" || return
  detach /bin/sh -c '
    last= age=0
    while sleep 1 && [ -e "$1" ] && [ "$age" -le $(($0 + 10)) ]; do
      read -r pid <"$1"
      [ "$pid" = "$last" ] || last=$pid age=0
      age=$((age + 1))
      [ -z "$pid" ] || [ "$age" -ne "$0" ] || kill -s KILL -- "-$pid"
    done' "$1" "$current" >/dev/null 2>&1
  watchdog=$!
  shift 2
  "$@" >>"$output"
  kill -s KILL -- "$watchdog" "-$watchdog" 2>/dev/null
}

# bounded COMMAND: sets $status.
bounded() {
  launch "$1"
  helper=$!
  echo "$helper" >"$current"
  wait "$helper"
  status=$?
  kill -s KILL -- "-$helper" 2>/dev/null
}

# reading NAME COMMAND. The campaign's `readings` calls this for each. One that ran out of time gives nothing.
reading() {
  bounded "$2" 2>"$trial/reading-$1.err"
  if [ "$status" -eq 137 ]; then printf '\n%s\n' "$divider"; else printf '\n%s\n' "$divider ${mark%;} $1"; fi
}

read_trials() {
  for each; do open_trial "$each" && [ -r "$campaign/settings.sh" ] && . "$campaign/settings.sh" && readings; done
}

# measure TRIAL...: says the last line of each reading. With hundreds of jobs, each process spared counts.
measure() {
  read_clock
  divider=@$$-$now
  limiting "$READING_SECONDS" "$1" read_trials "$@"
  awk -v divider="$divider" '
    $1 == divider { sub(/.*\r/, "", last); if (NF == 3 && last != "") print "@ reading", $2, $3, substr(last, 1, 500); last = ""; next }
    { sub(/\r$/, "") }
    NF { last = $0 }' "$output"
  rm -f "$current" "$output"
}

# members GROUP: the job's processes. Those that left its group and its tree still carry its mark.
members() {
  if [ -r /proc/self/stat ]; then
    grep -lsaF "ROOKERY_JOB=$mark" /proc/[0-9]*/environ
    cat /proc/[0-9]*/stat 2>/dev/null | awk '{ pid = $1; sub(/.*\) /, ""); print pid, $1, $2, $3 }'
  else
    ps -A -o pid= -o stat= -o ppid= -o pgid=
  fi | awk -v group="$1" '
    /^\/proc/ { split($0, path, "/"); found[path[3]] = 1; next }
    $2 !~ /^Z/ { parent[$1] = $3; if ($1 == group || $4 == group) found[$1] = 1 }
    END {
      do {
        more = 0
        for (pid in parent) if (!(pid in found) && (parent[pid] in found)) found[pid] = more = 1
      } while (more)
      for (pid in parent) if (pid in found) print pid
    }'
}

# sweep GROUP: asks them all to end, and after three seconds insists.
sweep() {
  left=$(members "$1")
  [ -n "$left" ] || return 0
  kill -s TERM $left 2>/dev/null
  read_clock
  asked=$now kills=0
  while left=$(members "$1") && [ -n "$left" ]; do
    # Counted and not timed: on a busy machine, seconds can pass before the first is sent.
    [ "$kills" -lt 50 ] || return 1
    read_clock
    if [ $((now - asked)) -ge 3000 ]; then
      kill -s KILL $left 2>/dev/null
      kills=$((kills + 1))
    fi
    sleep 0.1
  done
}

# Sets $nap: how many milliseconds the budget is sure to last. Fails once it is spent.
budget_lasts() {
  read_clock
  case $meter in
    look) nap=86400000 ;;
    wall-clock) read -r deadline <"$campaign/deadline" && nap=$((deadline - now)) && [ "$nap" -gt 0 ] ;;
    compute)
      nap=$budget
      for each in "$campaign"/*/started; do
        [ -s "$each" ] && read -r began <"$each" || continue
        until=$now
        [ ! -s "${each%/*}/exit" ] || read -r until _ <"${each%/*}/exit"
        nap=$((nap - until + began))
      done
      read -r limit <"$queue/limit"
      [ "$nap" -gt 0 ] && nap=$((nap / limit))
      ;;
  esac
}

guard() {
  open_trial "$1" && . "$campaign/settings.sh"
  while budget_lasts && [ ! -e "$trial/exit" ]; do
    [ "$nap" -lt 60000 ] || [ "$meter" != wall-clock ] || nap=60000
    sleep "$(((nap + 100) / 1000)).$(((nap + 100) % 1000 / 100))"
  done
  if is_held "$trial/pid"; then kill -s USR1 "$holder"; else sweep ""; fi
}

# conclude CAUSE CODE
conclude() {
  # Ignored and not caught: in dash, a trap that runs inside another spoils the status of the command before it.
  trap '' TERM USR1
  read_clock
  ended=$now cause=$1
  [ -z "$guard" ] || kill -s KILL -- "$guard" "-$guard" 2>/dev/null
  if [ -e "$trial/started" ]; then
    sweep "${job:-$!}" || cause=survived
    [ "$cause" = killed ] || (trap - TERM USR1 && measure "$trial") >"$trial/readings"
  fi
  put "$trial/exit" "$ended $cause $2"
  echo >"$queue/changed"
  exit
}

# supervise TRIAL ENTRY: runs the job, unless some process has ever claimed it.
supervise() {
  open_trial "$1" && . "$campaign/settings.sh"
  job= guard= cause=
  trap 'cause=killed' TERM
  claim "$trial/pid" || exit
  rm -f "$2"
  trap 'conclude killed -' TERM
  trap 'conclude budget -' USR1
  [ -z "$cause" ] || conclude killed -
  budget_lasts || conclude budget -
  put "$trial/started" "$now" || exit
  launch "$command" "$mark" >"$trial/log" 2>&1
  job=$!
  detach /bin/sh "$campaign/machine.sh" guard "$trial"
  guard=$!
  echo >"$queue/changed"
  wait "$job"
  conclude exited $?
}

# ---- The queue

take_slot() {
  read -r limit <"$queue/limit" || return
  slot=1
  while [ "$slot" -le "$limit" ]; do
    if [ ! -e "$queue/slots/$slot" ] && claim "$queue/slots/$slot"; then return; fi
    slot=$((slot + 1))
  done
  return 1
}

# Holds one slot, and runs waiting trials in it until there are none.
work() {
  queue=$1
  while set -- "$queue"/waiting/* && [ "$1" != "$queue/waiting/*" ] && take_slot; do
    for entry; do
      read -r limit <"$queue/limit" && [ "$slot" -le "$limit" ] || break
      if read -r trial <"$entry" && [ ! -e "$trial/pid" ]; then
        /bin/sh "${trial%/*}/machine.sh" supervise "$trial" "$entry"
      fi
      [ ! -e "$entry" ] || rm -f "$entry" || exit
    done
    rm -f "$queue/slots/$slot"
  done
}

# ---- What the host calls

# enqueue TRIAL PARAMS. Doing it twice changes nothing.
enqueue() {
  [ -e "$1/params.sh" ] || [ ! -e "${1%/*}/settings.sh" ] || { mkdir -p "$1/out" && put "$1/params.sh" "$2"; }
}

# stop TRIAL. One that has not started is claimed here, so that it never will.
stop() {
  if [ -e "$1/exit" ]; then
    return
  elif claim "$1/pid"; then
    put "$1/exit" "$now killed -"
  elif is_held "$1/pid"; then
    kill -s TERM "$holder"
  fi
}

# look TRIAL QUEUE PLACE: says how it stands, and sees to it that one which has not started is in line.
look() {
  open_trial "$1"
  began=-
  if [ ! -e "$trial/params.sh" ]; then
    echo "@ trial ${mark%;} - - missing -"
  elif [ ! -e "$trial/pid" ]; then
    [ -e "$2/waiting/$3" ] || { echo "$trial" >"$2/entry.$$" && mv -f "$2/entry.$$" "$2/waiting/$3"; }
    echo "@ trial ${mark%;} -"
  else
    ending=
    if [ ! -e "$trial/exit" ] && ! is_held "$trial/pid" && [ ! -e "$trial/exit" ]; then
      sweep ""
      ending="$now lost -"
      put "$trial/exit" "$ending"
    fi
    [ ! -s "$trial/exit" ] || read -r ending <"$trial/exit"
    [ ! -s "$trial/started" ] || read -r began <"$trial/started"
    [ -z "$ending" ] || [ ! -s "$trial/readings" ] || cat "$trial/readings"
    echo "@ trial ${mark%;} $began $ending"
  fi
}

# serve QUEUE LIMIT: frees the slots of dead workers, and starts as many as there is room and work for.
serve() {
  queue=$1 room=$2 limit=
  { read -r limit <"$queue/limit"; } 2>/dev/null
  [ "$limit" = "$room" ] || put "$queue/limit" "$room"
  set -- "$queue"/waiting/*
  [ "$1" != "$queue/waiting/*" ] || return 0
  for slot in "$queue"/slots/*; do
    if is_held "$slot"; then
      room=$((room - 1))
    elif { read -r still _ <"$slot"; [ "$still" = "$holder" ]; } 2>/dev/null; then
      rm -f "$slot"
    fi
  done
  while [ "$room" -gt 0 ] && [ $# -gt 0 ]; do
    (cd / && detach /bin/sh "$queue/machine.sh" work "$queue" >/dev/null 2>&1)
    room=$((room - 1))
    shift
  done
}

with_errors() { "$@" 2>&1; }

# act TRIAL SECONDS COMMAND
act() {
  open_trial "$1" && . "$campaign/settings.sh" || exit
  limiting "$2" "$trial" with_errors bounded "$3"
  echo "@ data $status"
  tail -c 8000 "$output"
  rm -f "$current" "$output"
}

# excerpt FILE OFFSET MOST: the offset counts from the end if it is negative.
excerpt() {
  size=0 from=$2
  [ ! -e "$1" ] || size=$(($(wc -c <"$1")))
  [ "$from" -ge 0 ] || from=$((size + from))
  [ "$from" -ge 0 ] && [ "$from" -le "$size" ] || from=0
  echo "@ data $from $size"
  [ "$size" -eq 0 ] || tail -c "+$((from + 1))" "$1" | head -c "$3"
}

[ $# -eq 0 ] || "$@"
