# Written by `waybill deploy`. Change the routes, not this file.
# Workers need Waybill installed, and WAYBILL_URL and WAYBILL_TOKEN set.
pull: []
deployments:
- name: customers
  entrypoint: waybill.flows.deployed.customers/incremental+full+cleanup+force+keys+record/Customers to the shop
  schedules:
  - cron: 20 * * * *
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - cron: 50 3 * * *
    timezone: Europe/Berlin
    parameters:
      run: full
      cleanup: true
  work_pool:
    name: waybill
  version: waybill-fa25678fe3
- name: deliveries
  entrypoint: waybill.flows.deployed.deliveries/incremental+full+force+keys+record/Deliveries to the shop
  schedules:
  - cron: '*/15 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  work_pool:
    name: waybill
  version: waybill-f76f0ecf44
- name: items
  entrypoint: waybill.flows.deployed.items/incremental+full+cleanup+force+keys+record/Items to the shop
  schedules:
  - cron: '*/10 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - cron: 35 */2 * * *
    timezone: Europe/Berlin
    parameters:
      run: full
      cleanup: true
  work_pool:
    name: waybill
  version: waybill-019b4d63fe
- name: orders
  entrypoint: waybill.flows.deployed.orders/incremental+full+force+keys+record/Orders to the ERP
  schedules:
  - cron: '*/5 * * * *'
    timezone: Europe/Berlin
    parameters:
      run: incremental
  - cron: 10 4 * * 0
    timezone: Europe/Berlin
    parameters:
      run: full
  work_pool:
    name: waybill
  version: waybill-60afa8cee5
- name: stock
  entrypoint: waybill.flows.deployed.stock/full+force+keys+record/Stock to the shop
  schedules:
  - cron: 5-59/10 * * * *
    timezone: Europe/Berlin
    parameters:
      run: full
  work_pool:
    name: waybill
  version: waybill-9850fa0118
