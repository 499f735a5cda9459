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
mark() {
    samtools fixmate -m -p -u "$1" - |
        "${sort[@]}" -u - |
        samtools markdup -c -s "${by_strand[@]}" -@ "$extra_threads" -T "$folder/markdup" "${@:2}"
}

# markdup finds a read's 5' end by flag 0x10, which BSBolt, and Bismark in single reads, use for the strand instead.
# So it is set to the direction while markdup runs, and the tag zf holds 0x10 and 0x20 as they were.
flag_direction='BEGIN { FS = OFS = "\t" } /^@/ { print; next } {
    bits = int($2 / 16) % 4
    if (/\tYS:Z:[WC]_G2A/ || (/\tXR:Z:GA/ && ($0 ~ /\tXG:Z:GA/) == bits % 2)) { $2 += bits % 2 ? -16 : 16; turned = 1 }
    print $0, "zf:i:" bits
}'
restore_flag='BEGIN { FS = OFS = "\t" } !/^@/ && match($0, /\tzf:i:[0-3]/) {
    bits = substr($0, RSTART + 6, 1)
    $0 = substr($0, 1, RSTART - 1) substr($0, RSTART + RLENGTH)
    $2 += 16 * (bits - int($2 / 16) % 4)
} 1'

if awk "$flag_direction END { exit !turned }" "$folder/first.sam" > /dev/null; then
    samtools view -h --no-PG "$folder/by_name.bam" | awk "$flag_direction" |
        mark - -O sam - - | awk "$restore_flag" |
        samtools view --no-PG -@ "$extra_threads" --write-index -o "$output" -
else
    mark "$folder/by_name.bam" --write-index - "$output"
fi
