{{- include "hooks.job" (list . "seed" "post-install" "" "hook-succeeded") }}
{{- include "hooks.job" (list . "announce" "post-upgrade" "2" "") }}
{{- include "hooks.job" (list . "verify" "post-upgrade" "1" "before-hook-creation,hook-succeeded") }}
{{- include "hooks.job" (list . "drain" "pre-delete" "" "hook-succeeded") }}
