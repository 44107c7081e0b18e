{{- include "hooks.job" (list . "migrate" "pre-install,pre-upgrade" "5" "before-hook-creation") }}
{{- include "hooks.job" (list . "seed" "post-install" "" "hook-succeeded") }}
