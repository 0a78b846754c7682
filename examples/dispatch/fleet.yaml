hosts:
  - name: new-servers
    cpu: Xeon Platinum 8468V
    count: 40
  - name: hygon
    cpu: Hygon C86 7285
    count: 24
  - name: legacy-vm
    guest: core2duo
