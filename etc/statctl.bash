# Bash completion for statctl(1). Commands and options come from --help, so they are never out of
# date; names come from the running daemon.
# shellcheck shell=bash

# Offers each line of stdin that starts with the word at the cursor. Names are chosen by other
# programs, so they are quoted, and never given to compgen -W, which would expand them.
_statctl_offer() {
	local line quoted
	while IFS= read -r line; do
		printf -v quoted %q "$line"
		if [[ $current == [\'\"]* ]]; then
			[[ $line == "${current:1}"* && $line != *[\'\"\$\`\\!]* ]] && COMPREPLY+=("$line")
		elif [[ -n $line && $quoted == "$current"* ]]; then
			COMPREPLY+=("$quoted")
		fi
	done
	return 0
}

_statctl_words() {
	_statctl_offer < <(printf '%s\n' "$@")
}

_statctl_paths() {
	compopt -o filenames 2>/dev/null
	mapfile -t COMPREPLY < <(compgen "$1" -- "$current")
}

_statctl_ask() {
	timeout 2 "$program" ${dir:+--dir "$dir"} "$@" 2>/dev/null
}

_statctl_commands() {
	_statctl_ask --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p'
}

# Prints "-o --output FILE" for each option of a command; the first and last may be missing.
_statctl_options() {
	_statctl_ask ${1:+"$1"} --help |
		sed -En '/^Options:/,/^$/s/^  ((-.),|   ) (--[a-z-]+)( [A-Za-z][^ ]*)?(  .*)?$/\2 \3\4/p'
}

# Prints "--output FILE" if the word is an option that takes a value.
_statctl_valued() {
	local options=$1 word=$2 line
	while IFS= read -r line; do
		if [[ " $line " == *" $word "* && $line == *--*\ * ]]; then
			printf '%s\n' "--${line#*--}"
			return
		fi
	done <<<"$options"
	return 1
}

_statctl_value() {
	local figures=(value count sum rate min avg p50 p90 p95 p99 p999 p99.99 max)
	case $command:$1 in
	*:--by\ *) _statctl_words thread type group process app service ;;
	*:--over\ *) _statctl_words 1s 10s 1m 10m 1h 10h total ;;
	*:--sort\ *) _statctl_words name rate_max "${figures[@]}" ;;
	*:--fields\ * | *:--field\ *) _statctl_words "${figures[@]}" ;;
	get:--format\ *) _statctl_words table csv json prometheus ;;
	watch:--format\ *) _statctl_words table csv json ;;
	trace:--format\ * | *:--trace-format\ *) _statctl_words json perfetto ctf ;;
	*:--app\ *) _statctl_offer < <(_statctl_ask list --apps) ;;
	*:--user\ *) _statctl_offer < <(compgen -u) ;;
	*:--dir\ *) _statctl_paths -d ;;
	*\ PATTERN) _statctl_offer < <(_statctl_ask list --names) ;;
	*\ FILE* | *\ PATH | *\ LOG) _statctl_paths -f ;;
	esac
}

_statctl_argument() {
	case $command in
	'' | help) _statctl_offer < <(_statctl_commands) ;;
	run) if ((arguments == 0)); then _statctl_paths -c; else _statctl_paths -f; fi ;;
	diff | follow | mmu) _statctl_paths -f ;;
	status | states) ;;
	*) _statctl_offer < <(_statctl_ask list --names) ;;
	esac
}

_statctl() {
	local program=${COMP_WORDS[0]/#\~/$HOME} current=${COMP_WORDS[COMP_CWORD]}
	local command='' dir='' options pending='' arguments=0 ended='' i word
	COMPREPLY=()
	options=$(_statctl_options)
	for ((i = 1; i < COMP_CWORD; i++)); do
		word=${COMP_WORDS[i]}
		if [[ $pending ]]; then
			# Bash makes a word of the "=" in --dir=DIR.
			[[ $word == = ]] && continue
			[[ $pending == --dir\ * ]] && dir=${word/#\~/$HOME}
			pending=''
		elif [[ $word == -- ]]; then
			ended=yes
		elif [[ $word == -* && ! $ended ]]; then
			pending=$(_statctl_valued "$options" "$word")
		elif [[ ! $command ]] && _statctl_commands | grep -qxF -- "$word"; then
			command=$word
			options=$(_statctl_options "$command")
		elif [[ $command ]]; then
			arguments=$((arguments + 1))
			[[ $command == run ]] && ended=yes
		fi
	done
	if [[ $pending ]]; then
		[[ $current == = ]] && current=''
		_statctl_value "$pending"
	elif [[ $current == -* && ! $ended ]]; then
		_statctl_offer < <(grep -o -- '--[a-z-]*' <<<"$options")
	else
		_statctl_argument
	fi
}

complete -F _statctl statctl
