{{- /* Weights are numbers, and names break ties: neither is the order of this file. */}}
{{- include "hooks.configMap" (list . "ten" "pre-install,pre-upgrade" "10" "before-hook-creation") }}
{{- include "hooks.configMap" (list . "tie-b" "pre-install, pre-upgrade" "2" "hook-succeeded") }}
{{- include "hooks.configMap" (list . "tie-a" "pre-install" "2" "hook-failed") }}
{{- include "hooks.configMap" (list . "unweighted" "pre-install,pre-upgrade" "" "") }}
{{- include "hooks.configMap" (list . "very-first" "pre-install,pre-upgrade" "-5" "hook-succeeded,hook-failed") }}
{{- include "hooks.configMap" (list . "installed" "post-install" "-9" "") }}
{{- include "hooks.configMap" (list . "upgraded" "post-upgrade" "-9" "") }}
{{- include "hooks.configMap" (list . "rolled-back" "pre-rollback,post-rollback" "" "") }}
{{- include "hooks.configMap" (list . "farewell" "pre-delete" "1" "hook-succeeded") }}
{{- include "hooks.configMap" (list . "deleted" "post-delete" "" "") }}
