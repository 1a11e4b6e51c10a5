"""`type: files`: CSV, Excel, XML and JSON files, in a folder or over SFTP."""
