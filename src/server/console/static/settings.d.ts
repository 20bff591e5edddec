// The messages and methods of the Settings page. types.d.ts has the conventions.

interface Retention {
  /** Seconds, such as "3600s". */
  maxAge: string;
  maxBytes: string;
  visitCount: string;
  usedBytes: string;
  enabled: boolean;
}

interface AuditEntry {
  time: string;
  actor: string;
  action: string;
  target: string;
  subjectId: string;
}

interface Methods {
  "AccessService/CreateToken": [{ token: Partial<Token> }, { token: Token; secret: string }];
  "AccessService/ListTokens": [object, { tokens: Token[] }];
  "AccessService/RevokeToken": [{ name: string }, object];
  "AccessService/ListAuditEntries": [Paged, { entries: AuditEntry[]; nextPageToken: string }];
  "BackupService/Backup": [{ history: boolean }, { data: string }];
  "GalleryService/CreateGallery": [InGallery, object];
  "GalleryService/DeleteGallery": [InGallery & { force: boolean }, object];
  "GalleryService/RefitGallery": [InGallery, object];
  "GalleryService/SetStrangerRate": [InGallery & { ownStrangerRate?: number }, object];
  "HistoryService/GetRetention": [InGallery, { retention: Retention }];
  "HistoryService/SetRetention": [InGallery & { maxAge?: string; maxBytes?: string }, object];
}
