# A country in the ERP: its id in the shop.
entries:
  DE: 094f181fd7f59d66c0a1d8475e13ba82
  AT: 7858c1bb1926517a2f22c6897c02bcf6
  CH: 8eb5ebf205a83e8a4232855a7e84c516
