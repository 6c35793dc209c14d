# Bash completion for belay. Commands and options come from its own help; anything else completes as a file.

_belay() {
  local current=${COMP_WORDS[COMP_CWORD]} words=
  if ((COMP_CWORD == 1)); then
    words=$("$1" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\) .*/\1/p')
  else
    case ${COMP_WORDS[COMP_CWORD - 1]} in
      --mpi) words="auto mpich openmpi" ;;
      --recovery) words="job node rank off" ;;
      --launcher) words="ssh slurm hydra" ;;
      --bind) words="auto none hwthread core numa socket" ;;
      *)
        [[ $current == -* ]] &&
          words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | sed -n 's/^  \(-.,\)\?\(--[a-z-]*\).*/\2/p')
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _belay belay
