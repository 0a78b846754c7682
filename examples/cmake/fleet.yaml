hosts:
  - name: intel-p800
    cpu: Intel(R) Xeon(R) Platinum 8468V
    count: 40
  - name: hygon-p800
    cpu: Hygon C86 7285
    count: 24
  - name: legacy-vm
    cpu: Xeon Gold 5320
    guest: core2duo
  - name: skylake
    cpu: skylake-avx512
    count: 8
