#!/bin/sh
# Stands in for the vendor's tool whose name it has. It answers the documented calls from the files
# that smi_tools.py keeps in the folder beside it, and refuses all others.

state=$0.state
echo $$ >>"$state/calls"
# shellcheck disable=SC1091
[ ! -e "$state/mishap" ] || . "$state/mishap"

# Picks columns of a table that has every field, with units as nvidia-smi prints them.
query() {
  awk -F ', ' -v wanted="$1" '
    NR == 1 {
      for (i = 1; i <= NF; i++) { name = $i; sub(/ \[.*/, "", name); column[name] = i }
      count = split(wanted, fields, ",")
      for (i = 1; i <= count; i++) {
        if (fields[i] in column) continue
        print "Field \"" fields[i] "\" is not a valid field to query."
        exit 2
      }
    }
    { for (i = 1; i <= count; i++) printf "%s%s", $column[fields[i]], i < count ? ", " : "\n" }
  ' "$state/table"
}

case "${0##*/} $*" in
  "nvidia-smi --query-gpu="*" --format=csv") query "${1#*=}" ;;
  "nvidia-smi -q -x" | "ixsmi -q -x" | "efsmi -q" | "npu-smi info" | "rocm-smi "*--json)
    cat "$state/report"
    ;;
  "cnmon info"*-j) cp "$state/report" cnmon_info.json ;;
  *)
    echo "Invalid combination of input arguments: $*" >&2
    exit 2
    ;;
esac
