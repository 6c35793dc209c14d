# Bash completion for belay and its mpiexec. Commands, options and choices come from the program's own help; anything
# else completes as a file.

_belay() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} help=("$1") words='' names value
  if [[ ${1##*/} == belay ]] && ((COMP_CWORD == 1)); then
    words="--help --version $("$1" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')"
  elif [[ $previous == --mpi && $current != [./~]* ]]; then
    words="auto mpich openmpi"
  else
    [[ ${1##*/} != belay ]] || help+=("${COMP_WORDS[1]}")
    while read -r names value _; do
      if [[ $value == *'|'* && (,$names, == *,"$previous",* || ,$names, == *,"${previous#-}",*) ]]; then
        words=${value//|/ }
        break
      fi
      [[ $current != -* ]] || words+=" ${names//,/ }"
    done < <("${help[@]}" --help 2>/dev/null | sed -n '/^ \{1,10\}-/{s/, \+-/,-/g;p}')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _belay belay
# Under these names only where Belay's completions come first, as its programs then do.
if [[ ${BASH_SOURCE[0]##*/} == mpi* ]]; then complete -o default -F _belay "${BASH_SOURCE[0]##*/}"; fi
