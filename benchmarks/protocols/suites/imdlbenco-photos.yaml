# The test sets of the MVSS and CAT protocols. Published figures cover the forged images alone.
protocol: imdlbenco
sets:
  - {data: casia1, forged_only: true}
  - {data: columbia, forged_only: true}
  - {data: coverage, forged_only: true}
  - {data: nist16, forged_only: true}
  - {data: imd2020, forged_only: true}
