{{- include "hooks.job" (list . "smoke" "test" "" "") }}
