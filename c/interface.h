/* The headers that cffi sees, each after those that it includes. They hold only declarations and integer constants. */
#include "status.h"
#include "sites.h"

#include "runtime/heap.h"
#include "runtime/processor.h"
#include "runtime/site_store.h"
#include "runtime/sort.h"

#include "io/bam.h"
#include "io/bam_index.h"
#include "io/fasta.h"

#include "tables/columns.h"
#include "aligners/library.h"

#include "tables/parse.h"
#include "tables/reference.h"
#include "tables/results.h"
#include "tables/write.h"

#include "hmm/hmm.h"

#include "impute/gaps.h"
#include "impute/methimpute.h"
#include "impute/multireads.h"
#include "impute/multireads_repeats.h"
#include "impute/regional.h"
#include "impute/unconverted.h"

#include "rescue/candidate.h"
#include "rescue/scan.h"
#include "rescue/differences.h"
#include "rescue/bam_abs.h"
#include "rescue/bayes/bayes.h"
#include "rescue/bismark.h"
#include "rescue/place.h"
#include "rescue/splice.h"

#include "count/count.h"

#include "stats/sums.h"

#include "cohort/spectrum.h"
#include "cohort/nearby.h"

#include "simulate/simulate.h"
