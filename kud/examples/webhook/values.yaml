URL: http://127.0.0.1:9100/
Group: projects/vfw/composite-apps/vfw/v1/deployment-intent-groups/edge
Avoid: local+cluster1
Team: edge
