# The program finds the candidates in its option tables: see src/lib/flags/completion.h.
function __warmroute_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l lead ''
    if set -l parts (string match --regex --groups-only -- '^(--[^=]+)=(.*)' "$typed")
        set --append words $parts[1]
        set lead "$parts[1]="
        set typed $parts[2]
    end
    set -l program (string replace --regex -- '^~/' "$HOME/" $words[1])
    set -l answer ($program --complete $words[2..] "$typed" 2>/dev/null)
    switch "$answer[1]"
        case :files
            set answer (__fish_complete_path "$typed")
        case :folders
            set answer (__fish_complete_directories "$typed")
    end
    string join -- \n $lead$answer
end

for name in warmroute vllm-router
    complete --command $name --erase
    complete --command $name --no-files --arguments '(__warmroute_complete)'
end
