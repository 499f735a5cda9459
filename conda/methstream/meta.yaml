# pysam and dnaio are Bioconda's packages, and the others conda-forge's. Build ../deflate first.
package:
  name: methstream
  version: "0.1.0"

source:
  path: ../..

build:
  number: 0
  skip: true  # [win or py<311]
  script: "{{ PYTHON }} -m pip install . --no-deps --no-build-isolation"
  entry_points:
    - bamrescue = methstream.cli:bamrescue_script
    - cgcount = methstream.cli:cgcount_script
    - hmmimpute = methstream.cli:hmmimpute_script
    - mstats = methstream.cli:mstats_script

requirements:
  build:
    - {{ compiler("c") }}
  host:
    - cffi >=1.17
    - pip
    - python
    - setuptools >=77
  run:
    - backports.zstd >=1  # [py<314]
    - cffi >=1.17
    - deflate >=0.7
    - dnaio >=1.2
    - matplotlib-base >=3.8
    - numpy >=2.0
    - pysam >=0.24
    - python
    - scipy >=1.13
    - tqdm >=4.66
    - xopen >=2.1

test:
  source_files:
    - tools/check_install.py
  commands:
    - python tools/check_install.py

about:
  license: MIT
  license_file: LICENSE
  summary: Streaming Unix filters that turn bisulfite alignments into complete methylomes
