# Completion for credproxy and netpolicy, read from their --help.
_credproxy() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 help words i
    COMPREPLY=()
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        # The rest is the sandbox's command.
        ((i + 1 < COMP_CWORD)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
        return 0
    done

    if ((COMP_CWORD == 1)); then
        words="$("$program" --help | awk '/^  [a-z]/ { print $1 }') --help --version"
    else
        help=$("$program" "${COMP_WORDS[1]}" --help 2> /dev/null) || return 0
        if [[ $current == -* ]]; then
            words="$(grep '^ *-' <<< "$help" | grep -oE -- '--[a-z-]+' | awk '!seen[$0]++') --help"
        elif [[ $previous == -c || $previous == --config ]]; then
            return 0
        elif [[ $previous == --preset || ${COMP_WORDS[1]} == @(presets|init) ]]; then
            # The two programs are installed in one folder.
            words=$("${program/%credproxy/netpolicy}" presets | awk 'NR > 1 && /^[a-z]/ { print $1 }')
        elif [[ ${COMP_WORDS[1]} == agent?(s) && $previous == @(agent|agents|--rw|--no-ask) ]]; then
            words=$("$program" agents 2> /dev/null | awk '/^[^ ]/ { print $1 }')
        elif [[ $previous == -* ]]; then
            words=$(sed -nE "s/^ +--${previous//[^a-z]/} ([a-z]+\|[a-z|]+).*/\1/p" <<< "$help" | tr '|' ' ')
        elif ((COMP_CWORD == 2)); then
            words=$(head -n 1 <<< "$help" | cut -d ' ' -f 4- | tr ' []' '\n' | grep -xE '[a-z]+')
        fi
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words-}" -- "$current")
}
complete -o default -F _credproxy credproxy netpolicy
