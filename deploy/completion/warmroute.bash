# shellcheck shell=bash
# The program finds the candidates in its option tables: see src/lib/flags/completion.h.
_warmroute() {
  local word words=() typed=${COMP_WORDS[COMP_CWORD]} answer
  # Bash has cut --flag=value into three words.
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $word == = ]] || words+=("$word")
  done
  [[ $typed != = ]] || typed=
  answer=$("${1/#\~\//$HOME/}" --complete "${words[@]}" "$typed" 2>/dev/null)
  COMPREPLY=()
  case $answer in
    :files) compopt -o default ;;
    :folders) compopt -o dirnames ;;
    ?*) mapfile -t COMPREPLY < <(cut -f1 <<<"$answer") ;;
  esac
}
complete -F _warmroute warmroute vllm-router
