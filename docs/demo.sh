#!/bin/sh
# Builds ./taskr, and runs one task from start to merge in a scratch copy of docs/example.
set -eu
cd "$(dirname "$0")/.."
CGO_ENABLED=0 go build -o taskr ./cmd/taskr

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PATH="$PWD:$PATH" TASKR_HOME="$scratch/state" GIT_CONFIG_GLOBAL="$scratch/gitconfig" GIT_PAGER=cat
printf '[user]\nname = Demo\nemail = demo@example.com\n' >"$GIT_CONFIG_GLOBAL"
cp -R docs/example "$scratch/greet"
cd "$scratch/greet"
git init -q -b main && git add -A && git commit -qm Greet

show() {
	printf '\n$ %s\n' "$1"
	eval "$1"
}

# The first try loses the name, so a gate fails: status 1.
show "taskr start welcome -- sed -i 's/Hello.*/Welcome\"/' greet.sh" || [ $? = 1 ]
show "taskr resume welcome -- sed -i 's/Welcome/Welcome, \$1/' greet.sh"
show 'taskr diff welcome && taskr merge welcome'
show 'sh greet.sh Ada'
