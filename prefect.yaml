# Written by `waybill deploy`. Change the routes, not this file.
# Workers need Waybill installed, and WAYBILL_URL and WAYBILL_TOKEN set.
name: shopware
pull: []
deployments:
- name: customers
  entrypoint: waybill.flows.deployed.customers
  version: waybill-4458078c75
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-0b2c5c
    cron: 20 * * * *
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - slug: full-cleanup-d8e484
    cron: 50 3 * * *
    timezone: Europe/Berlin
    parameters:
      run: full
      cleanup: true
  - slug: reconcile-c4b564
    cron: 10 5 * * *
    timezone: Europe/Berlin
    parameters:
      run: reconcile
- name: deliveries
  entrypoint: waybill.flows.deployed.deliveries
  version: waybill-75bfa3f8af
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-b61013
    cron: '*/15 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - slug: reconcile-c71207
    cron: 50 5 * * *
    timezone: Europe/Berlin
    parameters:
      run: reconcile
- name: items
  entrypoint: waybill.flows.deployed.items
  version: waybill-5a612d075a
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-2803b3
    cron: '*/10 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - slug: full-cleanup-0d236f
    cron: 35 */2 * * *
    timezone: Europe/Berlin
    parameters:
      run: full
      cleanup: true
  - slug: reconcile-repair-65d381
    cron: 5 3 * * *
    timezone: Europe/Berlin
    parameters:
      run: reconcile
      repair: true
- name: orders
  entrypoint: waybill.flows.deployed.orders
  version: waybill-a23f339664
  work_pool:
    name: waybill
  schedules:
  - slug: incremental-c6ef21
    cron: '*/5 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - slug: full-0823b9
    cron: 10 4 * * 0
    timezone: Europe/Berlin
    parameters:
      run: full
  - slug: reconcile-abb924
    cron: 32 5 * * *
    timezone: Europe/Berlin
    parameters:
      run: reconcile
- name: stock
  entrypoint: waybill.flows.deployed.stock
  version: waybill-79a4c8ec40
  work_pool:
    name: waybill
  schedules:
  - slug: full-c75048
    cron: 5-59/10 * * * *
    timezone: Europe/Berlin
    parameters:
      run: full
  - slug: reconcile-repair-efb7f6
    cron: 28 3 * * *
    timezone: Europe/Berlin
    parameters:
      run: reconcile
      repair: true
