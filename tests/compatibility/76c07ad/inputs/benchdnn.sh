#!/bin/sh
# Stands in for benchdnn. Each problem gets the status that the worker's configuration sets.
number=0
for word in "$@"; do
    case $word in
    -*) ;;
    *) echo "$number:$STATUS __REPRO: $word"; number=$((number + 1)) ;;
    esac
done
echo "tests:$number passed:$number"
