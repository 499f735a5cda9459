#!/usr/bin/env bash
# mark_duplicates.sh OUT.bam THREADS SORT_MB < in.bam
# Writes the alignments sorted by position, with fresh duplicate flags, and OUT.bam.csi.
set -euo pipefail
output="$1##idx##$1.csi"
extra_threads=$(($2 - 1))
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
sort=(samtools sort -@ "$extra_threads" -m "$(($3 / $2))M" -T "$folder/sort")

"${sort[@]}" -n -l 1 -o "$folder/by_name.bam" -
samtools head -h 0 -n 10000 "$folder/by_name.bam" > "$folder/first.sam"

# fixmate would part mates whose names differ, and where they overlap both would then be counted.
if awk -F '\t' '$2 % 2 { paired++; together += ($1 == last); last = $1 } END { exit !(together < paired / 20) }' "$folder/first.sam"; then
    echo "warning: $1: mates have different names, so samtools cannot mark duplicates; the input's flags are kept" >&2
    "${sort[@]}" --write-index -o "$output" "$folder/by_name.bam"
    exit
fi

# A top and a bottom strand with the same ends are two molecules, which markdup tells apart only by a barcode.
by_strand=()
for tag in XG YD ZS XO; do
    if grep -q $'\t'"$tag:Z:" "$folder/first.sam"; then
        by_strand=(--barcode-tag "$tag")
        break
    fi
done

# -p keeps the aligner's view of which pairs are proper, and -c drops flags that were set before rescue.
samtools fixmate -m -p -u "$folder/by_name.bam" - |
    "${sort[@]}" -u - |
    samtools markdup -c -s "${by_strand[@]}" -@ "$extra_threads" -T "$folder/markdup" --write-index - "$output"
